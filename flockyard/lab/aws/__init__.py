"""The lab's AWS: moto, made as strict as the real one where it matters."""
