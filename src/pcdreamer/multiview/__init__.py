"""The geometry around the large pretrained networks: from a scan to their input, and back to posed depth."""
