import sys

from babylm.cli.main import main

sys.exit(main())
