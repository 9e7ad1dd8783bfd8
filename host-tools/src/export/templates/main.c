@EXAMPLE@
int main(void) {
    puts(example());
    return 0;
}
