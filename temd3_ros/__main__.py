import sys

from temd3_ros.cli.main import main

sys.exit(main())
