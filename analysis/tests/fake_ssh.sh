#!/bin/sh
# Stands in for ssh: runs the command here, in the folder $BOARD, with that folder's bin on the PATH.
# A number in $BOARD/drop fails that many connections; the file $BOARD/away fails all.
# The file $BOARD/rc is what the login prints, and $LOGIN_SHELL runs the command.

while [ "$1" != -- ]; do shift; done
cd "$BOARD" || exit 1
echo "$3" >>commands
drops=$(cat drop 2>/dev/null)
if [ -e away ] || [ "${drops:-0}" -gt 0 ]; then
	echo $((${drops:-1} - 1)) >drop
	echo "ssh: connect to host $2 port 22: No route to host" >&2
	exit 255
fi
[ ! -f rc ] || cat rc
PATH=$BOARD/bin:$PATH exec "${LOGIN_SHELL:-sh}" -c "$3"
