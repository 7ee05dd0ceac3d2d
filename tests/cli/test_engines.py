from typer.testing import CliRunner

from crosscam.backends import open_backend
from crosscam.cli import app
from crosscam.engines import ModelSource, cache
from crosscam.engines.toolchain import tensorrt_package
from crosscam_export.building.build import build


def test_engines_builds_the_configured_models_once(standins, tmp_path, monkeypatch):
    # In this process, which has torch loaded already.
    monkeypatch.setattr(
        cache, "run_exporter", lambda _, quiet, source, forms: build(ModelSource(**source), forms)
    )
    config = tmp_path / "site.yaml"
    config.write_text(f"models:\n  detector: {standins.detector}\n  person: {standins.embedder}\n")
    command = ["engines", "--config", str(config), "--vehicle-model", str(standins.embedder)]
    command.append("--no-open-vocabulary")
    first, second = (CliRunner(env={"COLUMNS": "200"}).invoke(app, command) for _ in range(2))
    assert (first.exit_code, second.exit_code) == (0, 0)
    for model in ("detector: blobs.onnx", "person: colours.onnx", "vehicle: colours.onnx", "text, sentences"):
        assert model in first.output
    assert first.output.count("fp16.onnx") == 4
    assert first.output.count("matrix products in FP16") == (4 if tensorrt_package() else 0)
    assert second.output.count("(unchanged)") == 5


def test_doctor_gives_each_backend_a_verdict():
    result = CliRunner().invoke(app, ["doctor"])
    findings = dict(line.split(maxsplit=1) for line in result.stdout.splitlines())
    assert result.exit_code == 0
    assert findings["auto"] == f"chooses {open_backend().name}"
    assert findings["onnxruntime"].startswith("yes")
    assert findings["tensorrt"].startswith("yes") or "install" in findings["tensorrt"]
