"""What follows from a completed cloud: its normals, its oriented box and its watertight mesh."""
