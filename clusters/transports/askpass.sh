#!/bin/sh
# ssh runs this with a question, and reads the answer from it. askpass.py has the pipes' other ends.
[ "$SSH_ASKPASS_PROMPT" != none ] || exit 0 # a notice, such as "touch your security key"
printf '%s\0' "$1" >"$ASKPASS_PIPES/question"
IFS= read -r answer <"$ASKPASS_PIPES/answer" && printf '%s\n' "$answer"
