package main

type tailCommand struct{ client }
