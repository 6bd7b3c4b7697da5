from mlplab.cli.main import main

main(prog_name="mlplab")
