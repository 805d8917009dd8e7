"""Turns what a user asks for into a job, before TensorFlow loads."""
