"""What makes models: networks, training, ONNX export and TensorRT builds."""
