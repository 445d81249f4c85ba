"""Providers as people write them. A price list gives only an id, which is what the API's filters take."""

_NAMES = {
    "anthropic": "Anthropic",
    "arcee": "Arcee",
    "avian": "Avian",
    "aws": "AWS",
    "azure": "Microsoft Azure",
    "baseten": "Baseten",
    "cerebras": "Cerebras",
    "cloudflare": "Cloudflare",
    "cohere": "Cohere",
    "dashscope": "Alibaba Cloud",
    "databricks": "Databricks",
    "deepinfra": "DeepInfra",
    "deepseek": "DeepSeek",
    "doubleword": "Doubleword",
    "fireworks": "Fireworks",
    "fireworks-ai": "Fireworks",
    "friendliai": "FriendliAI",
    "github-copilot": "GitHub Copilot",
    "gmi": "GMI Cloud",
    "google": "Google",
    "groq": "Groq",
    "hyperbolic": "Hyperbolic",
    "minimax": "MiniMax",
    "mistral": "Mistral",
    "modal": "Modal",
    "moonshotai": "Moonshot AI",
    "nebius": "Nebius",
    "novita": "Novita",
    "nscale": "Nscale",
    "oci": "Oracle Cloud",
    "openai": "OpenAI",
    "openrouter": "OpenRouter",
    "ovhcloud": "OVHcloud",
    "perplexity": "Perplexity",
    "quicksilverpro": "QuickSilver Pro",
    "replicate": "Replicate",
    "sambanova": "SambaNova",
    "together": "Together AI",
    "wandb": "Weights & Biases",
    "watsonx": "IBM watsonx",
    "x-ai": "xAI",
    "zai": "Z.ai",
    "zhipuai": "Zhipu AI",
}
_ROUTED_BY_HUGGING_FACE = "huggingface_"


def provider_name(provider: str) -> str:
    """A provider that is not known here keeps the spelling that it was given."""
    host = provider.removeprefix(_ROUTED_BY_HUGGING_FACE)
    name = _NAMES.get(host, host)
    return name if host == provider else f"{name} via Hugging Face"
