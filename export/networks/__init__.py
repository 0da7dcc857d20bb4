"""The PyTorch networks. Each takes uint8 BGR pictures, as the camera gives them."""

import os

# Ultralytics reads these on import. Left alone it sends analytics and runs pip.
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0")
# It would also hold PyTorch to one thread.
os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count()))
