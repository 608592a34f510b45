"""Ordinary programs for ONNX Runtime, which know nothing of ortwise, and how to run them.

Each reads a request from each line of its input, and answers with a line of JSON: the `seconds`
that it took, what must be `exact`, and the numbers that must be `close`.
"""
