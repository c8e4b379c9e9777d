"""The lab's network: one router, through which every packet between two hosts passes."""
