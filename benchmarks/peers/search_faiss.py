"""Find each query's k nearest rows with faiss's exact index. Saves them, and the time."""

import sys
import time

import faiss
import numpy as np

faiss.omp_set_num_threads(1)
given = np.load(sys.argv[1])
X, queries, times = given["X"].astype(np.float32), given["queries"].astype(np.float32), []
for _ in range(given["repeats"]):
    start = time.process_time()
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    distances, rows = index.search(queries, int(given["k"]))
    times.append(time.process_time() - start)
np.savez(sys.argv[2], distances=distances, rows=rows, seconds=min(times))
