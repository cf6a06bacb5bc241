"""The loop: baseline, agenda, attempts, and the verifier that alone accepts."""
