# Sourced by bash. Installs the pinned Python packages into integration/.venv, once, and puts them on PATH.

integration=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$integration/.venv

if ! cmp -s "$integration/requirements.txt" "$venv/installed.txt"; then
	python3 -m venv "$venv"
	"$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$integration/requirements.txt"
	cp "$integration/requirements.txt" "$venv/installed.txt"
fi
export PATH=$venv/bin:$PATH
