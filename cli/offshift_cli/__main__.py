import sys

from offshift_cli.main import main

sys.exit(main())
