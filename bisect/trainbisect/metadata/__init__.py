"""What a source tree, a release or a freeze file declares about packages."""
