# Sourced by bash. Installs the pinned Python packages into integration/.venv, once, and puts them on PATH.

integration=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$integration/.venv

# uv installs in seconds what takes pip minutes. It compiles nothing, so Python must keep what it compiles.
unset PYTHONDONTWRITEBYTECODE
if ! cmp -s "$integration/requirements.txt" "$venv/installed.txt"; then
	python3 -m venv "$venv"
	"$venv/bin/python" -m pip install --quiet --disable-pip-version-check uv==0.13.15
	"$venv/bin/uv" pip install --quiet --python "$venv" -r "$integration/requirements.txt"
	cp "$integration/requirements.txt" "$venv/installed.txt"
fi
export PATH=$venv/bin:$PATH
