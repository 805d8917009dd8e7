"""Where Keras sees a GPU, an LSTM or a GRU is one cuDNN operation, which XLA and ONNX lack."""

import keras


def cudnn_layers(model: keras.Model) -> list[keras.layers.Layer]:
    return [layer for layer in model._flatten_layers() if getattr(layer, "use_cudnn", False)]


def turn_off_cudnn(model: keras.Model) -> None:
    """Makes the model's recurrent layers compute the same with plain operations."""
    for layer in cudnn_layers(model):
        layer.use_cudnn = False
