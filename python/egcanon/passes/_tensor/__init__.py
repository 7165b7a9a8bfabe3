"""The tensor language, its rules and the search that the ONNX and torch.fx adapters share."""
