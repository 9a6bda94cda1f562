"""Prints, for each shadow copy as libvshadow reads it, a hash of each range that standard input lists."""
import hashlib
import json
import sys

import pyvshadow


class Volume:
    def __init__(self, path, start):
        self.file, self.start = open(path, "rb"), start
        self.size = self.file.seek(0, 2) - start
        self.seek(0)

    def seek(self, offset, whence=0):
        self.file.seek(offset + (self.start if whence == 0 else 0), whence)

    def tell(self):
        return self.file.tell() - self.start

    def read(self, size):
        return self.file.read(size)

    def get_size(self):
        return self.size


volume = pyvshadow.volume()
volume.open_file_object(Volume(sys.argv[1], int(sys.argv[2])))
store_ranges = json.load(sys.stdin)
json.dump(
    [
        [hashlib.sha256(store.read_buffer_at_offset(length, position)).hexdigest() for position, length in ranges]
        for store, ranges in zip(volume.stores, store_ranges)
    ],
    sys.stdout,
)
