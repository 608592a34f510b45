"""Each order of loading, with the real OpenVINO wheel. A mistake here is a crash."""

import pytest
from programs import EXEC, REPORTS, Programs
from support import runtime

OPENVINO = "[('OpenVINOExecutionProvider', {'device_type': 'CPU'})]"
STEPS = {
    "import": "import onnxruntime",
    "patch": "import ortwise; ortwise.patch()",
    "planned": "use(onnxruntime.InferenceSession('model.onnx', None, ['CPUExecutionProvider']))",
    "named": f"use(onnxruntime.InferenceSession('model.onnx', providers={OPENVINO}))",
    "own": "import ortwise; use(ortwise.InferenceSession('model.onnx'))",
    "leave": "held[-1].get_tuning_results(); use(held[-1])",
}


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    programs = Programs(tmp_path_factory.mktemp("bridge"))
    programs.command.use("cpu", "openvino")
    flags = "--provider", "openvino", "--option", "openvino.device_type=CPU", "--budget", 0.1
    programs.command("tune", programs.model, *flags)
    return programs


def play(programs, order, *launcher):
    code = f"""
import numpy as np
held = []
def use(session):
    held.append(session)
    for each in held:
        assert each.run(None, {{'x': np.float32([-1, 2])}})[0].tolist() == [0, 2]
{chr(10).join(STEPS[step] for step in order.split())}
answer = [(report['provider'], report['source']) for report in {REPORTS}]
"""
    served, errors = programs.answer(code, *launcher)
    return [" ".join(each) for each in served], errors


@pytest.mark.parametrize(
    ("wheel", "order", "served"),
    [
        ("cpu", "patch import planned named planned leave", ["openvino plan", "openvino fallback"]),
        ("cpu", "own import patch planned", ["openvino plan"] * 2),
        ("openvino", "import named patch planned named leave", ["openvino plan"]),
        ("openvino", "own patch import named leave planned", ["openvino plan"] * 2),
    ],
)
def test_orders_in_which_the_plan_works(planned, wheel, order, served):
    planned.command.use(wheel, "openvino")
    planned.import_from(runtime(wheel))
    assert play(planned, order)[0] == served


def test_exec_gives_the_bridge_to_the_runtime_that_plans_use(planned):
    planned.command.use("cpu", "gpu", "openvino")
    planned.import_from(runtime("cpu"))
    assert play(planned, "import planned", *EXEC)[0] == ["openvino plan"]


@pytest.mark.parametrize(
    ("wheel", "order"), [("cpu", "import patch planned"), ("gpu", "patch import planned")]
)
def test_when_the_bridge_is_taken_the_cpu_serves_and_the_wheel_is_named(planned, wheel, order):
    planned.command.use("cpu", "openvino")
    planned.import_from(runtime(wheel))
    served, errors = play(planned, order)
    assert served == ["cpu policy"]
    assert "install onnxruntime-openvino" in errors
