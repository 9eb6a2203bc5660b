"""The x-vector network in PyTorch. Import its modules only in a task: PyTorch is an extra."""
