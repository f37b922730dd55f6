"""The real TensorBoard, in-process, over the portal's store and behind its permissions."""
