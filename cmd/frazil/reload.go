package main

type reloadCommand struct{ client }
