"""The paper's large pretrained networks. Running them needs the extra `diffusion`."""
