package main

type getCommand struct{ client }
