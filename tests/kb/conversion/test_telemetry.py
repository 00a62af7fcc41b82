import os
import subprocess
import sys

STAND_IN = """import os
print("loaded with", os.environ.get("ORT_DISABLE_TELEMETRY"))
def disable_telemetry_events(): print("events off")
class SessionOptions: pass
def InferenceSession(*arguments, **settings): print("session")
"""


def test_telemetry_is_off_before_onnx_runtime_loads_whatever_the_environment_says(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(STAND_IN)
    program = "from kb.conversion.runtime import open_session; open_session(b'')"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.stdout.splitlines() == ["loaded with 1", "events off", "session"], run.stderr
