"""Pieces of bash that several launchers need."""

# Signals go to the launcher's whole process group. The shell must outlive them to give the
# ranks' exit code; a handler, unlike an ignored signal, is not passed on to its children.
OUTLIVE_SIGNALS = "trap : HUP INT TERM USR1 USR2 XCPU"
