module example.com/mycollsim

go 1.26.0

require github.com/collsim/collsim v0.0.0

replace github.com/collsim/collsim => ../..
