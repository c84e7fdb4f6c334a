"""Run the English model in toolcue, ONNX Runtime and Ratel, and print the tables of docs/embeddings.md.

    pip install . -r benches/requirements.txt
    python benches/embeddings.py datasets/public/single/{contextweaver,bfcl-live}

Each gets one thread and no history. Times are from the first dataset, and Ratel is run on that one alone.
"""

import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy
import onnxruntime
import ratel_ai
from huggingface_hub import hf_hub_download
from ratel_tools import ratel_tools
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
INT8_MODEL = ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
TOOLCUE = os.environ.get("TOOLCUE", "toolcue")
SHOWN = 5
MAX_WORDS_OF_SHORT_REQUEST = 10

Search = Callable[[str], list[str]]
# Indexes the tools in a file, and gives the search with the seconds that indexing took.
Engine = Callable[[Path], AbstractContextManager[tuple[Search, float]]]


def read_tools(file: Path) -> Any:
    return json.loads(file.read_bytes())["tools"]


@contextmanager
def toolcue_process(tools: Path, *options: str) -> Iterator[tuple[Search, float]]:
    command = [TOOLCUE, "route", "--tools", str(tools), "--batch", "-k", str(SHOWN), *options]
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def search(request: str) -> list[str]:
            assert process.stdin and process.stdout
            print(json.dumps({"turns": [{"query": request}]}), file=process.stdin, flush=True)
            return [tool["name"] for tool in json.loads(process.stdout.readline())["tools"]]

        search("")
        yield search, time.perf_counter() - start


@contextmanager
def toolcue_english(tools: Path) -> Iterator[tuple[Search, float]]:
    """Indexing is the first start less the second, which loads the same model and embeds nothing."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TOOLCUE_CACHE"] = cache
        with toolcue_process(tools, "--embeddings", "english") as (_, first_start):
            pass
        with toolcue_process(tools, "--embeddings", "english") as (search, second_start):
            yield search, first_start - second_start


@contextmanager
def plain_model(tools: Path) -> Iterator[tuple[Search, float]]:
    """The cosine with a name's words and its description. One text at a time spares it padding."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(hf_hub_download(*INT8_MODEL), options)
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()

    def embed(text: str) -> Any:
        ids = numpy.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = model.run(None, inputs)[0][0].mean(axis=0)
        return vector / numpy.linalg.norm(vector)

    def text_of(tool: Any) -> str:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", tool["name"])
        return f"{words}: {tool.get('description') or ''}"

    catalog, start = read_tools(tools), time.perf_counter()
    vectors = numpy.array([embed(text_of(tool)) for tool in catalog])

    def search(request: str) -> list[str]:
        return [catalog[at]["name"] for at in numpy.argsort(-vectors @ embed(request))[:SHOWN]]

    yield search, time.perf_counter() - start


@contextmanager
def ratel_hybrid(tools: Path) -> Iterator[tuple[Search, float]]:
    for file in ("1_Pooling/config.json", "tokenizer.json", "model.safetensors"):
        hf_hub_download(MODEL, file)
    folder = Path(hf_hub_download(MODEL, "config.json")).parent
    catalog = ratel_ai.ToolCatalog(method="hybrid", embedding={"local": str(folder), "pooling": "mean"})
    entries = ratel_tools(read_tools(tools))

    async def register(some: list[Any]) -> None:
        await catalog.register(some)

    with asyncio.Runner() as runner:
        # The first tool loads the model.
        runner.run(register(entries[:1]))
        start = time.perf_counter()
        runner.run(register(entries[1:]))
        seconds = time.perf_counter() - start
        yield (
            lambda request: [hit.tool_id for hit in runner.run(catalog.search_async(request, SHOWN))],
            seconds,
        )


ENGINES: dict[str, Engine] = {
    "toolcue, `english`": toolcue_english,
    "toolcue, words alone": toolcue_process,
    "The plain model, int8 in ONNX Runtime": plain_model,
    "Ratel, hybrid": ratel_hybrid,
}


def measure(engine: Engine, dataset: Path) -> list[str]:
    """Indexing, a short request, and hit@1 / hit@5."""
    turns = [json.loads(line)["turns"][0] for line in (dataset / "test.jsonl").read_bytes().splitlines()]
    times, hits = [], []
    with engine(dataset / "tools.json") as (search, indexing):
        for turn in turns:
            start = time.perf_counter()
            names = search(turn["query"])
            if len(turn["query"].split()) <= MAX_WORDS_OF_SHORT_REQUEST:
                times.append(time.perf_counter() - start)
            hits += [(tool in names[:1], tool in names) for tool in set(turn["calls"])]
    first, listed = (100 * statistics.mean(column) for column in zip(*hits, strict=True))
    return [
        f"{indexing:.2f} s",
        f"{1e3 * statistics.median(times or [0]):.1f} ms",
        f"{first:.1f} / {listed:.1f}",
    ]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    os.environ.update(RAYON_NUM_THREADS="1", OMP_NUM_THREADS="1")
    first, *others = map(Path, sys.argv[1:])
    headings = ["Ranker", "Indexing", "A short request", first.name, *(dataset.name for dataset in others)]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for name, engine in ENGINES.items():
        rest = ["" if engine is ratel_hybrid else measure(engine, dataset)[-1] for dataset in others]
        print("|", " | ".join([name, *measure(engine, first), *rest]), "|", flush=True)


if __name__ == "__main__":
    main()
