"""Stands in for Triton's ONNX backend, which the Triton in `nvidia-pytriton` lacks.

Triton runs this file in its own Python. It still reads the repository, checks tensors against
`config.pbtxt`, forms the batches and writes the replies itself.
"""

from pathlib import Path

import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments):
        folder = Path(arguments["model_repository"], arguments["model_version"])
        self.session = onnxruntime.InferenceSession(folder / "model.onnx")

    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        inputs = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        names = list(request.requested_output_names())
        outputs = self.session.run(names, inputs)
        return triton.InferenceResponse(list(map(triton.Tensor, names, outputs)))
