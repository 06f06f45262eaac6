# Reads callgrind files without compression. Prints the instructions and the system calls for each of
# `steps`: those of the program's calls to the library, less the library's calls to the program or to ibmock.
function is_program(path) { return path ~ /\/(rc|ucp)_costs$/ }
function is_outside(path) { return is_program(path) || path ~ /\/libibverbs\.so/ }
function is_library(path) { return path ~ /\/libuc[ptsm][._]/ }

/^ob=/ { object = $0 }
/^cob=/ { callee = $0 }
/^calls=/ { is_call = 1; next }
is_call {
    sign = (is_program(object) && is_library(callee)) - (is_library(object) && is_outside(callee))
    instructions += sign * $2
    system_calls += sign * $3
    is_call = 0
    callee = ""
}
END { printf "%.1f %.2f\n", instructions / steps, system_calls / steps }
