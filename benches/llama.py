#!/usr/bin/env python3
"""What does `toolcue proxy` save a real llama.cpp server that runs SmolLM2-135M-Instruct?

    micromamba create -y -p /tmp/llama -c conda-forge llama.cpp
    pip install gguf huggingface_hub safetensors
    benches/llama.py /tmp/llama/bin/llama-server datasets/starter --budget 1500

The same conversations go to a fresh server directly, and to another through the proxy. Each is a test task's request
and two short turns after it. This model is too weak to choose tools, so the figures show the cache and the time, and
nothing of whether a task is done. $TOOLCUE names the command, which is target/release/toolcue by default.
"""

import argparse
import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import huggingface_hub
import numpy
import safetensors

Json = dict[str, Any]
TOOLCUE = os.environ.get("TOOLCUE", str(Path(__file__).resolve().parents[1] / "target/release/toolcue"))
MODEL, CONTEXT = "HuggingFaceTB/SmolLM2-135M-Instruct", 32_768
LATER_TURNS = ["Go on.", "Thank you. Sum that up."]
# The model's own template leaves tools out. This one puts them first, as most do.
TEMPLATE = """<|im_start|>system
You are a helpful assistant.{% if tools %} Call these tools inside <tool_call></tool_call>:
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}{% endif %}<|im_end|>
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


class Figures(NamedTuple):
    processed: float
    cached: float
    seconds: float


def write_gguf(file: Path) -> None:
    names = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = Path(huggingface_hub.snapshot_download(MODEL, allow_patterns=names))
    config, tokenizer = (json.loads((folder / name).read_text()) for name in names[:2])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(file, "llama")
    # It was trained on 8,192 tokens. Past those its words get worse, and its time and its cache stay true.
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary, special = (
        tokenizer["model"]["vocab"],
        {token["content"] for token in tokenizer["added_tokens"]},
    )
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(TEMPLATE)
    new_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in safetensors.deserialize((folder / names[2]).read_bytes()):
        # A bfloat16 is the upper half of a float32.
        bits = numpy.frombuffer(tensor["data"], numpy.uint16).astype(numpy.uint32) << 16
        weights = bits.view(numpy.float32).reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, and the checkpoint has them half a head apart.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(new_names.get_name(name, try_suffixes=[".weight"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def served(*command: object) -> Iterator[int]:
    """Adds a free port to the command, and waits until the model answers there."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen([*map(str, command), str(port)], stderr=log) as process,
    ):
        try:
            while not is_ready(port):
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(log.read())
                time.sleep(0.2)
            yield port
        finally:
            process.terminate()


def is_ready(port: int) -> bool:
    with suppress(OSError):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def ask(port: int, tools: list[Json], messages: list[Json]) -> Figures:
    """Adds the model's reply to the messages."""
    body = {"model": "smollm2", "tools": tools, "messages": messages, "max_tokens": 8, "temperature": 0}
    body |= {"stream": True, "stream_options": {"include_usage": True}}
    connection, start = http.client.HTTPConnection("127.0.0.1", port), time.perf_counter()
    connection.request("POST", "/v1/chat/completions", json.dumps(body), {"Content-Type": "application/json"})
    if (reply := connection.getresponse()).status != 200:
        sys.exit(reply.read().decode())
    text, seconds, usage = "", 0.0, Json()
    for chunk in (json.loads(line[6:]) for line in reply if line.startswith(b"data: {")):
        usage = chunk.get("usage") or usage
        for choice in chunk["choices"]:
            if choice["delta"].get("tool_calls"):
                sys.exit("the model has made a call, which this script cannot answer")
            text += choice["delta"].get("content") or ""
        if text and not seconds:
            seconds = time.perf_counter() - start
    if not text:
        sys.exit("the model has said nothing")
    messages.append({"role": "assistant", "content": text})
    cached = usage["prompt_tokens_details"]["cached_tokens"]
    return Figures(usage["prompt_tokens"] - cached, cached, seconds)


def play(port: int, tools: list[Json], requests: list[str]) -> dict[str, list[Figures]]:
    rows: dict[str, list[Figures]] = {}
    for number, request in enumerate(requests):
        messages: list[Json] = []
        for turn, words in enumerate([request, *LATER_TURNS]):
            messages.append({"role": "user", "content": words})
            kind = (
                "a later turn" if turn else "a later conversation's first" if number else "the first request"
            )
            rows.setdefault(kind, []).append(ask(port, tools, messages))
    return rows


def turns_of(file: Path) -> list[Json]:
    return [turn for line in file.read_text().splitlines() for turn in json.loads(line)["turns"]]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("server", type=Path, help="the llama-server program")
    parser.add_argument("dataset", type=Path, help="a folder with tools.json, train.jsonl and test.jsonl")
    parser.add_argument("--budget", help="the working set's tokens, in place of the proxy's default")
    parser.add_argument("--conversations", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1, help="those of the server")
    args = parser.parse_args()
    catalog = json.loads((args.dataset / "tools.json").read_text())
    functions = (
        {
            "name": tool["name"],
            "description": tool.get("description") or "",
            "parameters": tool.get("inputSchema", {"type": "object"}),
        }
        for tool in (catalog["tools"] if isinstance(catalog, dict) else catalog)
    )
    tools = [{"type": "function", "function": function} for function in functions]
    requests = list(dict.fromkeys(turn["query"] for turn in turns_of(args.dataset / "test.jsonl")))

    with tempfile.TemporaryDirectory() as scratch:
        model, store = Path(scratch) / "model.gguf", Path(scratch) / "store"
        write_gguf(model)
        learn = [TOOLCUE, "learn", "--store", str(store), str(args.dataset / "train.jsonl")]
        subprocess.run(learn, check=True, capture_output=True)
        print(f"{'':40}{'requests':>10}{'processed':>10}{'cached':>10}{'first token':>13}   (means)")
        for way in ("direct", "proxy"):
            with ExitStack() as stack:
                server = [args.server, "--model", model, "--ctx-size", CONTEXT, "--parallel", 1, "--jinja"]
                port = stack.enter_context(
                    served(*server, "--flash-attn", "on", "--threads", args.threads, "--port")
                )
                if way == "proxy":
                    proxy = [TOOLCUE, "proxy", "--store", store, "--upstream", f"http://127.0.0.1:{port}"]
                    proxy += ["--working-set", "inline", "--budget", args.budget] if args.budget else []
                    port = stack.enter_context(served(*proxy, "--listen"))
                for kind, rows in play(port, tools, requests[: args.conversations]).items():
                    processed, cached, seconds = map(statistics.mean, zip(*rows))
                    print(
                        f"{way:8}{kind:32}{len(rows):10}{processed:10.0f}{cached:10.0f}{seconds:11.2f} s",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
