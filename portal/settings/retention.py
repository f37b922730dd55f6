"""For how many days after an experiment has finished its data is kept. 0 is for ever."""

from portal import environment

KEEP_LOGS_DAYS = environment.number("QBOARD_KEEP_LOGS_DAYS", 0, minimum=0, maximum=99999)
KEEP_POINTS_DAYS = environment.number("QBOARD_KEEP_POINTS_DAYS", 0, minimum=0, maximum=99999)
