"""From a file's bytes to samples at their right times.

`media` decodes each of a file's `parts`. `stamped` or `counted` says when each frame belongs, the `clock`
places it, and `losses` keeps what could not be read. `headerless` is for files that are samples alone.
"""
