"""The torch.fx adapter for the tensor rewrites: it reads graphs into the language and back."""
