"""What the speed benchmark compares with, each as a whole process: `semhash FILE` or `encoder FILE`."""

import json
import sys
from pathlib import Path


def main() -> None:
    peer, path = sys.argv[1:]
    texts = json.loads(Path(path).read_text())
    if peer == "semhash":
        from semhash import SemHash
        from sentence_transformers import SentenceTransformer

        SemHash.from_records(texts, model=SentenceTransformer("all-MiniLM-L6-v2")).self_deduplicate()
    else:
        import time

        from dedupe_lab.embedding.onnx import OnnxEncoder

        encoder, started = OnnxEncoder(), time.perf_counter()
        encoder.encode(texts)
        Path(path).with_suffix(".seconds").write_text(str(time.perf_counter() - started))


if __name__ == "__main__":
    main()
