"""Files of /etc as one process alone sees them."""

import os


def private_etc(folder, names):
    """A wrapper that puts the folder's files of those names in place, or runs nothing."""
    script = (f'for file in {" ".join(names)}; do '
              'mount --bind "$0/$file" "/etc/$file" || exit; done; exec "$@"')
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return ["unshare", *as_root, "--mount", "sh", "-c", script, folder]
