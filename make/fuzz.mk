everything: onnx-testdata

.PHONY: onnx-testdata
onnx-testdata:
	@scripts/install-packages libonnx-testdata
