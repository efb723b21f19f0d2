"""Reading and writing files. Every failure is an `InputError` of the form "<path>: <cause>"."""

from pcdreamer.io.files import write_atomically
from pcdreamer.io.meshes import MESH_SUFFIXES, read_mesh
from pcdreamer.io.scans import OUTPUT_SUFFIXES, SCAN_SUFFIXES, check_writable, read, write

__all__ = [
    "MESH_SUFFIXES",
    "OUTPUT_SUFFIXES",
    "SCAN_SUFFIXES",
    "check_writable",
    "read",
    "read_mesh",
    "write",
    "write_atomically",
]
