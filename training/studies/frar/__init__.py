"""The tables and figures of the FRAR paper, and our own tests of the teacher."""
