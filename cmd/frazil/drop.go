package main

type dropCommand struct{ client }
