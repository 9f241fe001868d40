package traces_test

import (
	"log"
	"os"

	"github.com/collsim/collsim/traces"
)

func ExampleReadSchedule() {
	f, err := os.Open("testdata/allreduce.json")
	if err != nil {
		log.Fatal(err)
	}
	schedule, err := traces.ReadSchedule(f, f.Name())
	f.Close()
	if err != nil {
		log.Fatal(err)
	}
	program, err := schedule.Program()
	if err != nil {
		log.Fatal(err)
	}
	if err := traces.WriteText(os.Stdout, program); err != nil {
		log.Fatal(err)
	}
	// Output:
	// rank 0, scratch[4]
	//     0  send src[0:4] to rank 1
	//     1  recv scratch[0:4] from rank 1
	//     2  reduce dst[0:4] = src[0:4] + scratch[0:4]            after 1
	// rank 1, scratch[4]
	//     0  send src[0:4] to rank 0
	//     1  recv scratch[0:4] from rank 0
	//     2  reduce dst[0:4] = scratch[0:4] + src[0:4]            after 1
}
