import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from crosscam_export.building.half import to_fp16

# Each would overflow, or divide by zero, if it followed the matrix product into FP16.
HAZARDS = {
    "a squared value": "s = Mul(h, h)  y = Sqrt(s)",
    "a length": "n = ReduceL2<axes=[1]>(h)  y = Div(h, n)",
    "a huge mask": "c = Constant<value=float{-1e9}>()  y = Add(h, c)",
    "a tiny epsilon": "c = Constant<value=float{1e-9}>()  z = Sub(h, h)  d = Add(z, c)  y = Div(c, d)",
    "a branch that reads from outside": """t = Constant<value=bool{1}>()
        y = If<then_branch=a () => (float[1,2] p) {p = Mul(h, h)},
               else_branch=b () => (float[1,2] q) {q = Neg(h)}>(t)""",
}


@pytest.mark.parametrize("hazard", HAZARDS)
def test_a_hazard_after_an_fp16_product_stays_right(hazard):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1,2] x) => (float[1,2] y)'
        f"<float[2,2] w = {{300, 0, 0, 400}}> {{ h = MatMul(x, w)  {HAZARDS[hazard]} }}"
    )
    half = to_fp16(model)
    onnx.checker.check_model(half, full_check=True)
    assert [numpy_helper.to_array(w).dtype for w in half.graph.initializer if w.dims == [2, 2]] == [
        np.float16
    ]
    # Unlike ONNX Runtime on a CPU, this evaluator really computes in FP16.
    found, expected = (
        ReferenceEvaluator(m).run(None, {"x": np.ones((1, 2), np.float32)}) for m in (half, model)
    )
    np.testing.assert_allclose(found, expected, rtol=1e-3)
