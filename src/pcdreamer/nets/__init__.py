"""The networks. They take batches, keep static shapes and never wait for the device."""
