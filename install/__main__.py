import sys
from pathlib import Path

# start.sh runs this folder by its path, so that the user's working folder stays as it is.
sys.path[0] = str(Path(__file__).resolve().parent.parent)

if __name__ == "__main__":
    from install.main import main

    sys.exit(main(sys.argv[1:]))
