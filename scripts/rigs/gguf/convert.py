"""convert.py MODEL FILE: downloads a SmolLM2 model, and writes it as GGUF. llama.cpp's own converter needs PyTorch."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download


def convert(model: str, target: str) -> None:
    def read(name: str) -> bytes:
        return Path(hf_hub_download(model, name)).read_bytes()

    config, tokenizer = json.loads(read("config.json")), json.loads(read("tokenizer.json"))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if one in special else gguf.TokenType.NORMAL for one in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(json.loads(read("tokenizer_config.json"))["chat_template"])

    weights = read("model.safetensors")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    start = 8 + int.from_bytes(weights[:8], "little")
    entries: dict[str, Any] = json.loads(weights[8:start])
    entries.pop("__metadata__", None)
    for name, entry in entries.items():
        first, last = entry["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        halves = np.frombuffer(weights[start + first : start + last], np.uint16)
        tensor = (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
        count = heads.get(name.split(".")[-2])
        if count:
            # llama.cpp rotates neighbouring rows, where the original pairs the two halves of a head.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        own = names.get_name(name, try_suffixes=[".weight"]) or name
        writer.add_tensor(own, tensor if tensor.ndim == 1 else tensor.astype(np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(sys.argv[1], sys.argv[2])
