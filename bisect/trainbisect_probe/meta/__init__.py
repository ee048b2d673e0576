"""`--device meta`: runs a script as if on a GPU, with weights that hold no data.

To torch's C++ every tensor is on the CPU. To Python, those that the script sent to the GPU say that they are there.
Whatever depends on a weight has no values, and only its shape is worked out. The rest is really computed.
"""
