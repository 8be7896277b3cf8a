"""What the speed benchmark compares with, each as a whole process: `semhash FILE [STATIC_MODEL]` or `encoder FILE`."""

import json
import sys
import time
from pathlib import Path


def main() -> None:
    peer, path, *static = sys.argv[1:]
    texts = json.loads(Path(path).read_text())
    if peer == "semhash":
        from semhash import SemHash

        if static:
            from model2vec import StaticModel

            model = StaticModel.from_pretrained(static[0])
        else:
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer("all-MiniLM-L6-v2")
        SemHash.from_records(texts, model=model).self_deduplicate()
    else:
        from dedupe_lab.core.settings import DEFAULT_MODEL
        from dedupe_lab.embedding import adapters
        from dedupe_lab.embedding.encoder import load_local_encoder

        encoder = load_local_encoder(DEFAULT_MODEL, adapter=adapters.bytes_of(adapters.default_adapter()))
        started = time.perf_counter()
        encoder.encode(texts)
        Path(path).with_suffix(".seconds").write_text(str(time.perf_counter() - started))


if __name__ == "__main__":
    main()
