"""PROTO-LTN"""
