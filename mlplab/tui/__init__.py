"""The playground."""

import os

# Textual paints on the next tick of this clock, which runs only while there is something to paint.
# At its usual 60, each key would wait for a tick or two.
os.environ.setdefault("TEXTUAL_FPS", "240")
