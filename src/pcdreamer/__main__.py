import sys

from pcdreamer.cli import main

if __name__ == "__main__":
    sys.exit(main())
