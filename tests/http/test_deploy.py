"""What `deploy` writes, read with the two servers' own definitions of their configs."""

import runpy
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from google.protobuf import text_format

from serving import UserError
from serving.__main__ import main
from tests.helpers import FIXTURES, succeed
from tests.http.models import write_doubler, write_matcher

# In a process of its own, since ovmsclient's definitions clash with TensorFlow's.
READ_TF_SERVING_CONFIG = """
import pathlib, sys
from google.protobuf import text_format
from ovmsclient.tfs_compat.protos.tensorflow_serving.config import model_server_config_pb2 as pb
config = text_format.Parse(pathlib.Path(sys.argv[1]).read_text(), pb.ModelServerConfig())
for x in config.model_config_list.config:
    print(x.name, x.base_path, x.model_platform, x.model_version_policy.HasField("all"))
"""


def deploy(*flags):
    return main(["deploy", *map(str, flags)])


def triton_config(folder):
    # The package around this module needs gRPC, which nothing else here does.
    module = Path(find_spec("tritonclient").origin).with_name("grpc") / "model_config_pb2.py"
    config = runpy.run_path(module)["ModelConfig"]()
    return text_format.Parse((folder / "config.pbtxt").read_text(), config)


def test_both_layouts_hold_every_version_and_parse(root, tmp_path, capsys):
    shutil.copytree(root / "tiny/1", root / "tiny/007")
    write_doubler(root / "doubler/1")
    write_matcher(root / "matcher/1")
    write_matcher(root / "matcher/2", colour=True)
    out = tmp_path / "out"
    assert deploy("--models", root, "--out", out, "--mounted-at", '/my "módels"/') == 0
    assert "matcher/1: is left out for Triton" in capsys.readouterr().err
    graphs = sorted(str(x.parent.relative_to(out)) for x in out.rglob("model.onnx"))
    assert graphs == ["triton/doubler/1", "triton/matcher/2", "triton/tiny/1", "triton/tiny/7"]
    for copy, name in [("triton", "model.onnx"), ("tf-serving", "variables/variables.index")]:
        original = (FIXTURES / "export-v1" / name).read_bytes()
        assert (out / copy / "tiny/7" / name).read_bytes() == original

    tiny, doubler = (triton_config(out / "triton" / name) for name in ("tiny", "doubler"))
    assert (tiny.name, tiny.backend, tiny.max_batch_size) == ("tiny", "onnxruntime", 128)
    assert [list(x.dims) for x in tiny.input] == [[8, 160, 160], [-1, 160, 160]]
    assert (doubler.max_batch_size, list(doubler.output[0].dims)) == (0, [-1, 3])
    assert tiny.HasField("dynamic_batching") and not doubler.HasField("dynamic_batching")
    read = succeed("-c", READ_TF_SERVING_CONFIG, out / "tf-serving/models.config")
    assert read.stdout == 'tiny /my "módels"/tiny tensorflow True\n'


def test_a_mistake_gets_its_cause_and_leaves_nothing(root, tmp_path):
    (tmp_path / "empty").mkdir()
    (shutil.copytree(root, tmp_path / "damaged") / "tiny/1/saved_model.pb").write_bytes(b"")
    shutil.copytree(root / "tiny", tmp_path / "odd/a b")
    before = sorted(tmp_path.iterdir())
    for models, out, cause in [
        ("empty", "out", "holds no exported model"),
        ("damaged", "out", "saved_model.pb: does not match its hash"),
        ("odd", "out", "rename its folder"),
        ("models", "odd", "is not empty"),
    ]:
        with pytest.raises(UserError, match=cause):
            deploy("--models", tmp_path / models, "--out", tmp_path / out)
        assert sorted(tmp_path.iterdir()) == before
